"""The controller of an actor cluster. It decides who is a member and where flows should be; it carries no flow."""
