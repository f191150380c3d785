"""drill: one claim, down to bedrock."""
