"""The host behind a `sim://` handle: leases, and the simulators that attach. Private, and free of torch."""
