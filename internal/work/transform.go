package work

// A Transformation turns inputs into any number of outputs.
type Transformation[In, Out any] interface {
	// Push hands over the next input, which is valid until Pull answers NeedsMore.
	Push(input In) error
	// Pull is called after each Push until it answers NeedsMore. Once the inputs have ended it is
	// called with ended set until it answers Finished, which it may also answer earlier.
	Pull(turn *Turn, ended bool) (Step[Out], error)
	Close()
}

// Transform applies t to source.
func Transform[In, Out any](source Processor[In], t Transformation[In, Out]) Processor[Out] {
	return &transform[In, Out]{source: source, t: t, hungry: true}
}

type transform[In, Out any] struct {
	source        Processor[In]
	t             Transformation[In, Out]
	hungry, ended bool
}

func (p *transform[In, Out]) Next(turn *Turn) (Step[Out], error) {
	for {
		if p.hungry {
			in, err := p.source.Next(turn)
			switch {
			case err != nil:
				return Step[Out]{}, err
			case in.Outcome == Finished:
				p.ended = true
			case in.Outcome != Result:
				return Forward[Out](in), nil
			default:
				if err := p.t.Push(in.Value); err != nil {
					return Step[Out]{}, err
				}
			}
			p.hungry = false
		}
		out, err := p.t.Pull(turn, p.ended)
		if err != nil || out.Outcome != NeedsMore {
			return out, err
		}
		if p.ended {
			return Done[Out](), nil
		}
		p.hungry = true
		if turn.Over() {
			return Pause[Out](), nil
		}
	}
}

func (p *transform[In, Out]) Close() {
	p.t.Close()
	p.source.Close()
}

// FlatMap streams, in order, the processor that open returns for each input, and closes each when it ends.
func FlatMap[In, Out any](source Processor[In], open func(In) (Processor[Out], error)) Processor[Out] {
	return Transform(source, &flatMap[In, Out]{open: open})
}

type flatMap[In, Out any] struct {
	open    func(In) (Processor[Out], error)
	current Processor[Out]
}

func (f *flatMap[In, Out]) Push(input In) error {
	opened, err := f.open(input)
	if err == nil {
		f.current = opened
	}
	return err
}

func (f *flatMap[In, Out]) Pull(turn *Turn, _ bool) (Step[Out], error) {
	if f.current == nil {
		return More[Out](), nil
	}
	step, err := f.current.Next(turn)
	if err != nil || step.Outcome != Finished {
		return step, err
	}
	f.Close()
	return More[Out](), nil
}

func (f *flatMap[In, Out]) Close() {
	if f.current != nil {
		f.current.Close()
		f.current = nil
	}
}

// Concat streams each processor in turn. Closing it closes those that were not reached as well.
func Concat[T any](sources ...Processor[T]) Processor[T] {
	remaining := Func[Processor[T]]{
		OnNext: func(*Turn) (Step[Processor[T]], error) {
			if len(sources) == 0 {
				return Done[Processor[T]](), nil
			}
			first := sources[0]
			sources = sources[1:]
			return Emit(first), nil
		},
		OnClose: func() {
			for _, source := range sources {
				source.Close()
			}
		},
	}
	return FlatMap(remaining, func(source Processor[T]) (Processor[T], error) { return source, nil })
}
