"""A worker's connection to the learner."""
