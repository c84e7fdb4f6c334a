"""Convert public tool-use datasets to one format: tools.json, train.jsonl, test.jsonl.

Upstream files are parsed as data; nothing in them is checked out, imported or executed.
"""
