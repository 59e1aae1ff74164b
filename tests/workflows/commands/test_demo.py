"""tests/runtime/test_wheel.py runs the demo."""

import re
from pathlib import Path

import yaml

from fraud_spark.config.job import Config
from fraud_spark.workflows.commands.demo import demo_settings

PAGE = Path(__file__).parents[3] / "docs" / "walkthroughs" / "warehouse.md"


def test_the_walkthrough_has_the_demos_config():
    (block,) = re.findall(r"^```yaml\n(.*?)^```", PAGE.read_text(), re.M | re.S)
    shown = Config.checked(yaml.safe_load(block) | {"name": "demo"})
    assert shown == Config.checked(demo_settings("data", "out/demo"))
