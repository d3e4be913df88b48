// The tenants that do worst, which the dashboard and the report share.
"use strict";

function showTenants({ count, left_out, worst }, note, whenEmpty) {
  const hasTimes = worst.some((own) => own.time);
  fillLiveTable($("tenants"),
    ["Tenant", "#Rows", "#Accuracy", "#Log loss", "#Abstained", ...(hasTimes ? ["#Last judged"] : [])],
    worst.map((own) => [
      named(own.tenant), whole(own.examples), shareBar(own.accuracy), fixed(own.log_loss), percent(own.abstained),
      ...(hasTimes ? [clock(own.time)] : []),
    ]),
    whenEmpty);
  const cut = left_out ? `There are too many tenants to follow in full, so ${plural(left_out, "row")} are left out.` : "";
  fill($("tenants-note"),
    `${cutNote(worst.length, count, "worst")} A tenant with few rows gets the benefit of the doubt. ${note} ${cut}`);
}
