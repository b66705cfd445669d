"""A setting is declared once, and every interface takes it from there."""

import dataclasses
import inspect

import pytest

from airflow_nextpdf_stream import DocumentStreamOperator, SettingsError, StreamOptions, StreamProcessorConfig
from airflow_nextpdf_stream.cli.commands import app
from airflow_nextpdf_stream.run_settings import SETTINGS, RunSettings


def options_of(command):
    return {option.name: option for option in app.commands[command].params}


@pytest.mark.parametrize("name", SETTINGS)
def test_each_interface_has_the_setting_with_its_default_and_help(name):
    _, _, default, setting = SETTINGS[name]
    option = options_of("run")[name]
    assert option.help.startswith(setting.help)
    assert option.default == (None if setting.parse or setting.repeated else default)
    assert (name in options_of("preview")) == setting.in_preview

    parameters = inspect.signature(DocumentStreamOperator.__init__).parameters
    in_task = {**parameters, **{field.name: field for field in dataclasses.fields(StreamOptions)}}
    assert in_task[name].default == default if setting.in_task else name not in in_task


def test_a_check_is_the_same_in_the_library_and_for_the_command_and_the_operator():
    with pytest.raises(SettingsError, match="max_depth is 0"):
        StreamProcessorConfig("a", max_depth=0)
    with pytest.raises(SettingsError, match="max_depth is 0"):
        RunSettings.of({"run_id": "a", "max_depth": 0})


def test_values_reach_every_part_that_has_them(tmp_path):
    (tmp_path / "own").mkdir()
    values = {"run_id": "a", "max_record_bytes": 9, "templates": "own", "timeout": None, "locale": "de-DE"}
    settings = RunSettings.of(values, tmp_path)
    assert (settings.config.max_record_bytes, settings.reading.max_record_bytes) == (9, 9)
    assert (settings.rendering.templates, settings.limits.timeout) == (str(tmp_path / "own"), 60)
    assert (settings.config.locale, settings.config.retry_dead_letters, settings.reading.rows) == ("de-DE", True, None)


def test_a_locale_with_a_brace_is_each_rows_own():
    settings = RunSettings.of({"run_id": "a", "template": "t", "output": "{n}.pdf", "locale": "{Language}"})
    assert (settings.config.locale, settings.reading.rows.locale) == (None, "{Language}")
