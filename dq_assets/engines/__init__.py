"""Engines run query trees and write Parquet."""
