"""A chart shows the names of users' columns and categories as text."""

from xml.etree import ElementTree

from redress_jax.report.svg import Chart


def test_users_text_stays_text():
    chart = Chart("<b>debt</b> & co", across=(0, 1), up=(0, 1))
    chart.slanted_tick(0.5, "<18\0")
    chart.caption("</text><script/>")
    picture = ElementTree.fromstring(chart.to_bytes())
    texts = [element.text for element in picture if element.tag.endswith("text")]
    assert texts == ["<b>debt</b> & co", "<18 ", "</text><script/>"]
