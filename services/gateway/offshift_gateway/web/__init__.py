"""The web app: pages that are rendered here, and a few small scripts."""
