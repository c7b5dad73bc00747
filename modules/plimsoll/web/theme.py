"""The palette. Our own style sheets read the same variables, so Gradio's controls match them."""

from gradio.themes import Base

# Each colour in light and dark, and the variables of Gradio's that take it.
_PALETTE = (
    ("#faf9f6", "#14181b", "body_background_fill"),
    ("#f2f0eb", "#101315", "background_fill_secondary code_background_fill"),
    (
        "#ffffff",
        "#1c2125",
        "background_fill_primary input_background_fill input_background_fill_focus "
        "checkbox_background_color button_secondary_background_fill",
    ),
    (
        "#1e2528",
        "#e4e7e8",
        "body_text_color block_title_text_color checkbox_label_text_color button_secondary_text_color",
    ),
    ("#5f686c", "#98a2a7", "body_text_color_subdued block_info_text_color input_placeholder_color"),
    (
        "#e1ded6",
        "#2c3338",
        "border_color_primary input_border_color button_secondary_border_color",
    ),
    ("#8d9498", "#69747a", "checkbox_border_color button_secondary_border_color_hover"),
    (
        "#0f6a72",
        "#6cc3c9",
        "link_text_color slider_color loader_color input_border_color_focus "
        "checkbox_background_color_selected checkbox_border_color_selected checkbox_border_color_focus "
        "button_primary_background_fill button_primary_border_color",
    ),
    ("#0b565d", "#8ad3d8", "button_primary_background_fill_hover button_primary_border_color_hover"),
    ("#ffffff", "#0c1a1c", "button_primary_text_color"),
    ("#e5efee", "#1d3134", "color_accent_soft button_secondary_background_fill_hover"),
    ("#a8322a", "#f2a099", "error_text_color"),
    ("#fbeeec", "#2d1d1c", "error_background_fill"),
    ("transparent", "transparent", "block_background_fill"),
)


def build_theme() -> Base:
    colours: dict[str, str] = {}
    for light, dark, names in _PALETTE:
        for name in names.split():
            colours |= {name: light, f"{name}_dark": dark}
    return Base(
        primary_hue="teal",
        neutral_hue="stone",
        font=[
            "Inter",
            "system-ui",
            "-apple-system",
            "Segoe UI",
            "Noto Sans",
            "Liberation Sans",
            "sans-serif",
        ],
        font_mono=["ui-monospace", "Menlo", "DejaVu Sans Mono", "monospace"],
    ).set(
        **colours,
        color_accent="*link_text_color",
        block_border_width="0px",
        block_border_width_dark="0px",
        block_padding="0px",
        block_radius="0px",
        block_title_text_weight="500",
        input_border_width="1px",
        input_radius="8px",
        input_padding="8px 12px",
        button_border_width="1px",
        button_medium_radius="8px",
        button_medium_padding="8px 16px",
        button_medium_text_size="14px",
        button_medium_text_weight="500",
    )
