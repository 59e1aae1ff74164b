"""The rules of docs/architecture.md that import-linter cannot state."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "fraud_spark"
MODULES = {file: ast.parse(file.read_text()) for file in PACKAGE.rglob("*.py")}
INTERNALS = {"sparkContext", "_jvm", "_jsc", "_jdf", "_jsparkSession", "_java_obj", "rdd"}
INTERNALS |= {"localCheckpoint", "checkpoint", "jvm", "file_system", "hadoop_path"}


def test_only_runtime_reaches_into_spark():
    found = [
        f"{file.relative_to(PACKAGE)}:{node.lineno}"
        for file, tree in MODULES.items()
        if PACKAGE / "runtime" not in file.parents
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        if node.attr in INTERNALS or ast.unparse(node).endswith((".conf.set", ".conf.unset"))
    ]
    assert found == []


def test_the_scorer_imports_where_pyspark_is_not_installed():
    program = "import sys; sys.modules['pyspark'] = None; import fraud_spark.inference.scorer"
    assert subprocess.run([sys.executable, "-c", program], cwd=PACKAGE.parent).returncode == 0


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_package_says_what_it_is_for():
    packages = {file: tree for file, tree in MODULES.items() if file.name == "__init__.py"}
    assert [file for file, tree in packages.items() if not ast.get_docstring(tree)] == []
