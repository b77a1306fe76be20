"""The demo, and the scripted model that it and the tests run against."""
