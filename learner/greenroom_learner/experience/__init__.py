"""Steps on their way to an update: credit, validation, the queue and batches."""
