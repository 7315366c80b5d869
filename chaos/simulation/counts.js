/** How often each thing happened, in named groups. */
export class Counts {
  groups = {};

  add(group, name, count = 1) {
    this.groups[group] ??= {};
    this.groups[group][name] = this.of(group, name) + count;
  }

  of(group, name) {
    return this.groups[group]?.[name] ?? 0;
  }

  addAll(groups) {
    for (const [group, counts] of Object.entries(groups))
      for (const [name, count] of Object.entries(counts)) this.add(group, name, count);
  }
}
