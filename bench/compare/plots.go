package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// These colours stay apart for readers who are colour-blind.
var modeColours = map[string]string{prelabelled: "#999999", webhook: "#e69f00", original: "#d55e00", watch: "#0072b2", policy: "#009e73"}

// A panel shows one metric of one case: a bar for each mode's median, and a
// line over it from the lowest run to the highest.
type panel struct {
	scenario, name string
	metric         metric
}

// plots returns SVG documents by file name.
func (r *results) plots() map[string]string {
	each := func(scenario string, cases []string, metrics ...metric) (panels []panel) {
		for _, name := range cases {
			for _, m := range metrics {
				panels = append(panels, panel{scenario, name, m})
			}
		}
		return panels
	}
	steady := r.cases("steady")
	return map[string]string{
		"creates.svg": r.plot(each("steady", steady[:min(1, len(steady))],
			requestP50, seenP50, seenP99, writeCount, controlPlaneCPU, sharderCPU)),
		"children.svg": r.plot(each("steady", []string{r.steadyCase(withChild), r.steadyCase(withLabelledChild)},
			seenP50, seenP99, controlPlaneCPU)),
		"rates.svg":      r.plot(each("steady", steady, throughput, seenP50, seenP99)),
		"cold.svg":       r.plot(append(each("rest", r.cases("rest"), peakMemory), each("cold", r.cases("cold"), duration, sharderCPU, peakMemory)...)),
		"membership.svg": r.plot(each("membership", r.cases("membership"), duration)),
	}
}

const (
	panelColumns           = 3
	panelWidth             = 300
	titleHeight, rowHeight = 50, 20
	labelWidth, barWidth   = 84, 160
)

func (r *results) plot(panels []panel) string {
	modes := slices.DeleteFunc(slices.Clone(allModes), func(mode string) bool {
		return !slices.ContainsFunc(panels, func(p panel) bool { return r.spread(p.scenario, p.name, mode, p.metric).repeats > 0 })
	})
	panelHeight := titleHeight + len(modes)*rowHeight
	width, height := panelColumns*panelWidth, (len(panels)+panelColumns-1)/panelColumns*panelHeight+12

	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12">`+"\n", width, height)
	out.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, p := range panels {
		fmt.Fprintf(&out, `<g transform="translate(%d %d)">`+"\n", i%panelColumns*panelWidth, i/panelColumns*panelHeight)
		r.drawPanel(&out, p, modes)
		out.WriteString("</g>\n")
	}
	out.WriteString("</svg>\n")
	return out.String()
}

func (r *results) drawPanel(out *strings.Builder, p panel, modes []string) {
	subtitle := p.name + map[string]string{"cold": ", cold start", "rest": ", at rest"}[p.scenario]
	fmt.Fprintf(out, `<text x="10" y="24" font-weight="bold">%s</text><text x="10" y="40" fill="#555">%s</text>`+"\n",
		metricTitles[p.metric], html.EscapeString(subtitle))
	var highest float64
	for _, mode := range modes {
		highest = max(highest, r.spread(p.scenario, p.name, mode, p.metric).high)
	}
	for row, mode := range modes {
		s := r.spread(p.scenario, p.name, mode, p.metric)
		if s.repeats == 0 || highest == 0 {
			continue
		}
		y := titleHeight + row*rowHeight
		x := func(value float64) float64 { return labelWidth + value/highest*barWidth }
		fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-6, y+11, mode)
		fmt.Fprintf(out, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, labelWidth, y, x(s.median)-labelWidth, modeColours[mode])
		fmt.Fprintf(out, `<path d="M%.1f %dH%.1f" stroke="black"/>`, x(s.low), y+7, x(s.high))
		fmt.Fprintf(out, `<text x="%.1f" y="%d">%s</text>`+"\n", x(s.high)+5, y+11, number(s.median))
	}
}
