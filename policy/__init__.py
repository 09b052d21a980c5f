"""What is allowed: statements, patterns, secure-view rules, identity, the rewriter and the gate. No I/O."""
