#include "sim/report/svg.h"

#include <math.h>

#include "sim/jitter.h"

static constexpr int WIDTH = 920;
static constexpr int LEFT = 64;
static constexpr int PLOT_WIDTH = WIDTH - LEFT - 24;
static constexpr int HEAD = 34;
static constexpr int PANEL_HEAD = 32;
static constexpr int HEIGHT_ALONE = 190;
static constexpr int HEIGHT_COMPARED = 84;
static constexpr int FOOT = 32;
static constexpr int MOST_TICKS = 12;
static constexpr int LETTER_WIDTH = 7;

#define INK "#1c2733"
#define FAULT_COLOUR "#fbe4e4"

struct frame {
    const struct plot *plot;
    int panel, base, height;
    double top; /* the amount at the full height */
};

static double x_of(const struct plot *plot, instant at)
{
    return LEFT + PLOT_WIDTH * fmin((double)at / (double)plot_span(plot), 1);
}

static duration tick_step(const struct plot *plot)
{
    return llround(format_round_up((double)plot_span(plot) / MOST_TICKS));
}

/* Draws it to the left of `right`, and returns where it begins. */
static int draw_key(struct buffer *out, int right, struct layer layer)
{
    int left = right - LETTER_WIDTH * (int)strlen(layer.name) - 26;
    buffer_printf(out,
                  "<rect x=\"%d\" y=\"15\" width=\"11\" height=\"11\" rx=\"2\" fill=\"%s\"/>"
                  "<text x=\"%d\" y=\"25\">%s</text>\n",
                  left, layer.colour, left + 16, layer.name);
    return left;
}

static void draw_head(struct buffer *out, const struct plot *plot)
{
    buffer_printf(out, "<text x=\"16\" y=\"25\" font-size=\"13\" fill=\"" INK "\">%s</text>\n",
                  plot->title);
    int right = LEFT + PLOT_WIDTH;
    if (plot->faults.count > 0)
        right = draw_key(out, right, (struct layer){"fault", FAULT_COLOUR});
    for (int layer = plot->layer_count - 1; layer >= 0 && plot->layer_count > 1; layer--)
        right = draw_key(out, right, plot->layers[layer]);
}

static void draw_faults(struct buffer *out, const struct frame *frame)
{
    const struct plot *plot = frame->plot;
    for (size_t i = 0; i < plot->faults.count; i++) {
        const struct service_fault *fault = &plot->faults.items[i];
        double left = x_of(plot, fault->at);
        buffer_printf(out,
                      "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"" FAULT_COLOUR
                      "\"><title>%s</title></rect>\n",
                      left, frame->base - frame->height, x_of(plot, fault_end(fault)) - left,
                      frame->height, fault_word(fault->kind));
    }
}

static void draw_grid(struct buffer *out, const struct frame *frame)
{
    const struct plot *plot = frame->plot;
    buffer_add(out, TEXT("<path stroke=\"" INK "\" stroke-opacity=\".1\" d=\""));
    for (instant at = 0; at <= plot_span(plot); at += tick_step(plot))
        buffer_printf(out, "M%.1f %dv-%d", x_of(plot, at), frame->base, frame->height);
    for (int half = 0; half <= 2; half++)
        buffer_printf(out, "M%d %dh%d", LEFT, frame->base - half * frame->height / 2, PLOT_WIDTH);
    buffer_add(out, TEXT("\"/>\n"));
    for (int half = 0; half <= 2; half++)
        buffer_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", LEFT - 8,
                      frame->base - half * frame->height / 2 + 4,
                      format_amount(plot->unit, frame->top * half / 2).text);
}

static void draw_layer(struct buffer *out, const struct frame *frame, int layer)
{
    const struct plot *plot = frame->plot;
    const struct panel *panel = &plot->panels[frame->panel];
    double scale = frame->height / frame->top;
    double width = (double)PLOT_WIDTH / (double)plot->bar_count;
    double filled = width > 8 ? width - 1 : width;
    buffer_printf(out, "<path fill=\"%s\" d=\"", plot->layers[layer].colour);
    for (size_t bar = 0; bar < plot->bar_count; bar++) {
        double under = 0;
        for (int i = 0; i < layer; i++)
            under += panel->bars[i][bar];
        if (panel->bars[layer][bar] > 0)
            buffer_printf(out, "M%.2f %.2fv-%.2fh%.2fV%.2fz", LEFT + (double)bar * width,
                          frame->base - under * scale, fmax(panel->bars[layer][bar] * scale, 0.5),
                          filled, frame->base - under * scale);
    }
    buffer_add(out, TEXT("\"/>\n"));
}

/* A round amount, not far above the tallest bar, whose half is round too. */
static double scale_top(double tallest)
{
    double step = 2 * format_round_up(tallest / 24);
    return fmax(ceil(tallest / step - 1e-9), 1) * step;
}

static void draw_panel(struct buffer *out, const struct frame *frame)
{
    const struct plot *plot = frame->plot;
    buffer_printf(
        out, "<text x=\"%d\" y=\"%d\" font-weight=\"600\" fill=\"" INK "\">jitter = %s</text>\n",
        LEFT, frame->base - frame->height - 7, jitter_word(plot->panels[frame->panel].jitter));
    buffer_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", LEFT + PLOT_WIDTH,
                  frame->base - frame->height - 7, plot->panels[frame->panel].note);
    draw_faults(out, frame);
    draw_grid(out, frame);
    for (int layer = 0; layer < plot->layer_count; layer++)
        draw_layer(out, frame, layer);
}

void svg_plot(struct buffer *out, const struct plot *plot)
{
    struct frame frame = {.plot = plot,
                          .base = HEAD,
                          .height = plot->panel_count == 1 ? HEIGHT_ALONE : HEIGHT_COMPARED};
    int height = HEAD + plot->panel_count * (PANEL_HEAD + frame.height) + FOOT;
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" role=\"img\" "
                  "aria-label=\"%s\" font-family=\"system-ui, sans-serif\" font-size=\"12\" "
                  "fill=\"#566575\">\n<rect width=\"100%%\" height=\"100%%\" rx=\"8\" "
                  "fill=\"#fff\"/>\n",
                  WIDTH, height, plot->title);
    draw_head(out, plot);
    for (; frame.panel < plot->panel_count; frame.panel++) {
        frame.base += PANEL_HEAD + frame.height;
        frame.top = scale_top(plot_top(plot, frame.panel));
        draw_panel(out, &frame);
    }
    for (instant at = 0; at <= plot_span(plot); at += tick_step(plot))
        buffer_printf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                      x_of(plot, at), frame.base + 18, at == 0 ? "0" : format_time(at).text);
    buffer_add(out, TEXT("</svg>\n"));
}
