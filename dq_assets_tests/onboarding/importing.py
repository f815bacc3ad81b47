"""Imports rules that are given as data, and judges rows by them."""

import json

import polars as pl

import dq_assets


def imported(shop, rules, *options, file="rules.yml"):
    """What was not carried over: each name, with why."""
    ended = shop.dq("import", shop.write(file, json.dumps(rules)), "--json", *options)
    assert ended.code == 0, ended.err
    return {rule["name"]: rule["why"] for table in ended.json["tables"] for rule in table["not_carried_over"]}


def light(shop, table="t", **columns):
    report = dq_assets.check(pl.DataFrame(columns), shop.root / f"tables/raw/{table}.yaml")
    assert not [check.message for check in report.checks if check.status == "error"]
    return report.light
