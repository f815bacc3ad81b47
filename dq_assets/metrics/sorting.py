from sqlglot import exp


class Repeats(int):
    rows: exp.Expr | None = None
