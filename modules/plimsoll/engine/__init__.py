"""The pool of back ends: load, submit, cancel, recover."""
