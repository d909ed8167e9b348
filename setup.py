"""Hand the metadata in settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import find_packages, setup

config = ConfigParser()
config.read("settings.ini", encoding="utf-8")
settings = config.defaults()


def lines(text: str) -> list[str]:
    return text.strip().splitlines()


setup(
    version=settings["version"],
    description=settings["description"],
    keywords=settings["keywords"],
    author=settings["author"],
    license_expression=settings["license"],
    packages=find_packages(include=["robustfi*"]),
    package_data={"robustfi": ["py.typed", "data/*.*", "data/results/*"]},
    install_requires=lines(settings["requirements"]),
    extras_require={name: lines(text) for name, text in config["extras"].items() if name not in settings},
    entry_points={"console_scripts": lines(settings["console_scripts"])},
)
