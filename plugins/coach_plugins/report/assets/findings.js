// Crashes and hangs.

function findingsNotice({ failures }) {
  return failures.length > 0 && h("p.notice", h("b", `${counted(failures.length, "execution")} crashed or hung.`), " ", link(route("findings"), "See them"));
}

async function findingsView() {
  const [overview] = await load("overview");
  const rows = overview.failures.map(({ scenario, ending, detail, seconds }) => [duration(seconds), scenarioLink(scenario), ending, detail]);
  return {
    title: "Crashes",
    content: [heading("Crashes and hangs"), rows.length ? h("div.results", grid(["#At", "Scenario", "Ending", "Detail"], rows)) : nothing("The server never crashed or hung.")],
  };
}
