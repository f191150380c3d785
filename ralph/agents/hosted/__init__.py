"""Model servers, each through its vendor's SDK with the SDK's own retries off."""
