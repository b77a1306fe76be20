"""The answers to the requests that the browser service gets."""
