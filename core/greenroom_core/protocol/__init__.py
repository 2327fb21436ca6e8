"""The messages between the services, as dataclasses. `wire` carries them."""
