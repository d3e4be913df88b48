"""What a sample of rows says about its fields, for `streamnb init`."""
