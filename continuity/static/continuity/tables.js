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
