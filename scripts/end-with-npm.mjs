// npm passes SIGTERM to the shell that it started, and some shells then die without passing it on.
const parent = process.ppid;
setInterval(() => process.ppid !== parent && process.kill(process.pid, "SIGTERM"), 200).unref();
