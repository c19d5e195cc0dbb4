// Two equal phases of short-lived functions. The collector frees the first's code, so addresses get reused.

function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function runPhase(name) {
  for (let index = 0; index < 10; index++) {
    const generated = new Function(`return function ${name}_${index}(turns) {
      let total = ${index};
      for (let turn = 0; turn < turns; turn++) total = (total * 33 + turn) | 0;
      return total;
    }`)();
    const end = cpuMilliseconds() + 50;
    while (cpuMilliseconds() < end) generated(200000);
  }
}

runPhase("early");
for (let pass = 0; pass < 4; pass++) gc();
runPhase("late");
