"""The dashboard's look. Its fonts and icons are those that Streamlit serves itself."""

from pathlib import Path

ICON = Path(__file__).with_name("icon.svg")
LOGO = Path(__file__).with_name("logo.svg")
STYLE = Path(__file__).with_name("style.css")

THEME: dict[str, object] = {
    "theme.base": "light",
    "theme.primaryColor": "#1f5f8b",
    "theme.backgroundColor": "#ffffff",
    "theme.secondaryBackgroundColor": "#f2f5f8",
    "theme.textColor": "#1c2733",
    "theme.linkColor": "#1f5f8b",
    "theme.borderColor": "#d5dce3",
    "theme.greenTextColor": "#17683a",
    "theme.orangeTextColor": "#8a5200",
    "theme.redTextColor": "#b3261e",
    "theme.grayTextColor": "#55626f",
    "theme.baseFontSize": 15,
    "theme.baseRadius": "6px",
    "theme.headingFontSizes": ["2rem", "1.45rem", "1.2rem", "1.05rem", "1rem", "1rem"],
    "theme.headingFontWeights": [700, 600, 600, 600, 600, 600],
    "theme.metricValueFontSize": "1.6rem",
    "theme.showWidgetBorder": True,
    "theme.paddingTop": "2.5rem",
    "theme.paddingBottom": "4rem",
    "theme.sidebar.backgroundColor": "#f2f5f8",
    "theme.sidebar.secondaryBackgroundColor": "#ffffff",
}
