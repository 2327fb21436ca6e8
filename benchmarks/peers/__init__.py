"""The libraries that Greenroom is compared with, and what it takes to run them."""
