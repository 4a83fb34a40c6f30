// In a notebook's frame, following a link to a section would load the notebook itself.
addEventListener("click", (event) => {
  const link = event.target.closest("nav a");
  if (!link) return;
  event.preventDefault();
  const section = document.getElementById(link.getAttribute("href").slice(1));
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
});
