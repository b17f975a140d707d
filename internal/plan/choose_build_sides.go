package plan

// chooseBuildSides builds each join's table from its smaller input. The executor marks only probe rows.
func (t *Tree) chooseBuildSides() {
	t.walkAll(func(n *Node) {
		if join, ok := n.Op.(*Join); ok && join.Kind != Mark {
			join.buildLeft = n.Inputs[0].rows < n.Inputs[1].rows
		}
	})
}

// sides returns the indexes of the probe input and the build input.
func (j *Join) sides() (probe, build int) {
	if j.buildLeft {
		return 1, 0
	}
	return 0, 1
}
