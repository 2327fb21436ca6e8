"""Steps envs, acts, builds fragments and scores policies. Private, and free of torch."""
