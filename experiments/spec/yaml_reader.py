from clusters.yaml_reader import read_yaml

__all__ = ["read_yaml"]
