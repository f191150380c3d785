"""`ralph merge`: a coding run's work, verified once more and put on the user's branch as a commit for each task."""
