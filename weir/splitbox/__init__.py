"""Compiles a policy into one bundle for each of SplitBox's parties."""
