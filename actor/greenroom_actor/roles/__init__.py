"""The two workers of a run, the actor and the evaluator, and the process that they run in."""
