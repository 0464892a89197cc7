from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="babylm",
    version="0.4.0",
    description="How a small language model learns grammar from what children hear",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10",
    packages=find_packages(include=["babylm", "babylm.*"]),
    package_data={
        "": ["py.typed", "*.tsv", "*.csv", "*.json", "*.html", "*.css", "*.js", "*.template"]
    },
    install_requires=[
        "torch>=2.10,<3",  # before 2.10, a checkpoint could run code despite weights_only=True
        "tokenizers>=0.20,<1",  # 1.0 has no trainers
        "numpy>=1.24",
        "tqdm>=4.64",
        "filelock>=3.12",  # It comes with torch, and keeps two trainers out of one folder.
    ],
    extras_require={
        "plots": ["matplotlib>=3.7"],
        "hub": ["safetensors>=0.4", "huggingface_hub>=0.24"],
        "tags": ["spacy>=3.7"],
        "stats": ["scipy>=1.11"],
        "dev": ["pytest>=8", "hypothesis", "ruff", "mypy", "playwright"],
    },
    entry_points={"console_scripts": ["babylm = babylm.cli.main:main"]},
)
