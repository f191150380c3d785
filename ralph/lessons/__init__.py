"""What a loop learns from run to run."""
