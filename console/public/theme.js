// Runs before the first paint, so that a chosen dark theme never flashes white.
document.documentElement.dataset.theme = localStorage.getItem("sekisho.theme") ?? "system";
