"""Serving pi's tool calls: approving them, and doing the file tools' work on what the user sees. It knows no run."""
