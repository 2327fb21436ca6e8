"""What runs first in an image of deploy/Dockerfile."""
