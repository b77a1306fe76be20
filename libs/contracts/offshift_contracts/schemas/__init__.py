"""JSON Schemas and an AsyncAPI document made from the contracts, and the rule for changing them."""
