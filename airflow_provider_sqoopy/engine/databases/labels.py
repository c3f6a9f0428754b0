"""The parts of a `Database.label`, such as "mysql://host:3306/shop"."""


def server_of(label: str) -> str:
    return label.rpartition("/")[0]


def database_of(label: str) -> str:
    return label.rpartition("/")[2]
