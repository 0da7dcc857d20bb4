"""Makes the standard bundle's files that ship in the package: all but the published weights."""
