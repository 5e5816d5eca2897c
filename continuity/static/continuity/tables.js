"use strict";
// Where room is short, admin.css stacks each row's cells, and each then needs its column's name.
document.addEventListener("DOMContentLoaded", () => {
    for (const table of document.querySelectorAll("#content table:has(thead)")) {
        const headers = [...table.tHead.rows[0].cells];
        const names = headers.map((cell) => (cell.querySelector(".text") ?? cell).textContent.trim());
        for (const cell of table.querySelectorAll("tbody :is(td, th)")) {
            cell.dataset.label = names[cell.cellIndex];
            cell.classList.toggle("empty", cell.textContent.trim() === "-");
        }
        table.classList.add("stackable");
    }
});

// On a phone the filters come before the rows, so fold those that are not in use. Django's own
// script unfolds filters while the page loads.
window.addEventListener("load", () => {
    if (!matchMedia("(max-width: 767px)").matches) return;
    for (const filter of document.querySelectorAll("#changelist-filter details")) {
        filter.open = !filter.querySelector("li:first-child.selected");
    }
});
