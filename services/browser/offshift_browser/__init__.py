"""A Chromium for each sandbox: tools, saved sign-in, recordings and minutes."""
