"""`--jobs`: agents work on several tasks at once, each in a work tree of its own.

A round is still one task. When no work is waiting, the round first has the agents work. Then it, and each round after
it, joins the work on one task to the branch, where it is checked like that of any agent.
"""
