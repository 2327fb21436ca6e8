"""From a request to a running learner, with its local workers and simulator host."""
