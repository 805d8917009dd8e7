"""RAVEN's rules written out, apart from the generator. Steps and signs are not looked up."""


def fitting(scene):
    """Returns the candidates with which all three rows follow every named rule."""
    return [
        candidate
        for candidate, last in enumerate(scene.panels[8:])
        if all(
            follows([panel[part] for panel in (*scene.panels[:8], last)], rule, plan, component)
            for part, component in enumerate(scene.layout.components)
            for plan in [scene.plans[part]]
            for rule in plan.rules
        )
    ]


def follows(groups, rule, plan, component):
    attribute, relation, slots = rule.attribute, rule.relation, len(component.boxes)
    if "position" in attribute:
        values = [frozenset(entity.slot for entity in group) for group in groups]
    elif attribute == "number":
        values = [len(group) for group in groups]
    else:
        shown = [sorted(getattr(entity, attribute) for entity in group) for group in groups]
        if relation == "constant" and plan.uniformity != 3:
            placing = plan.rules[0]
            noise = placing.attribute == "number" or placing.relation == "arithmetic"
            return noise or all(shown[i] == shown[i + 1] == shown[i + 2] for i in (0, 3, 6))
        if any(len(set(each)) > 1 for each in shown):
            return False
        values = [each[0] for each in shown]
    rows = [values[:3], values[3:6], values[6:]]
    if relation == "constant":
        return all(a == b == c for a, b, c in rows)
    if relation == "distribute_three":
        a, b, c = rows[0]
        return len({a, b, c}) == 3 and rows[1:] in ([[b, c, a], [c, a, b]], [[c, a, b], [b, c, a]])
    if attribute == "position":
        moves = [lambda x, k=k: {(slot + k) % slots for slot in x} for k in (-2, -1, 1, 2)]
        tests = {
            "progression": [lambda a, b, c, m=m: m(a) == b and m(b) == c for m in moves],
            "arithmetic": [lambda a, b, c: a | b == c, lambda a, b, c: a - b == c],
        }
    else:
        one = attribute == "size"
        tests = {
            "progression": [lambda a, b, c, k=k: b - a == k == c - b for k in (-2, -1, 1, 2)],
            "arithmetic": [lambda a, b, c: a + b + one == c, lambda a, b, c: a - b - one == c],
        }
    return any(all(test(*row) for row in rows) for test in tests[relation])
