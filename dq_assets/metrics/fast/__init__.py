"""Fast paths. Each gives exactly what the plain SQL gives, and a property test holds it to that."""
