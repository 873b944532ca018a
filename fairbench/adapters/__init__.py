"""Descriptions of what each part (a learner, selector or mitigation) takes and returns.

`description` inspects any part. Each of the other modules adds what is special about one library.
"""
