import type { Architecture } from "../../guest/host-files.ts";

const systemCalls = {
  x64: { setns: 308, capset: 126 },
  arm64: { setns: 268, capset: 91 },
};

/** The command of a container that shares the sandbox's network and the gateway's processes, and so shows the way. */
export const guide = ["sleep", "120"];

/**
 * A gateway's first process. It waits for the guide, moves to its network namespace and ends it. `program` runs in the one
 * that has the uplink. Its arguments are netlink sockets: for links inside, for links outside, and for nftables. It keeps
 * only CAP_NET_ADMIN.
 *
 * Node can make none of these calls. Perl is part of every Debian and Ubuntu image, the slim ones too.
 */
export function launcher(architecture: Architecture, program: string[]): string[] {
  const { setns, capset } = systemCalls[architecture];
  const script = `$^F = 255;
my ($network, $netAdmin) = (0x40000000, 1 << 12);
sub netlink {
  socket(my $socket, 16, 3 | 0x800, $_[0]) or die "no netlink socket $_[0]: $!\\n";
  setsockopt($socket, 1, 32, 8 << 20) or setsockopt($socket, 1, 7, 8 << 20);
  $socket;
}
sub keep {
  my ($header, $sets) = (pack("LL", 0x20080522, 0), pack("L6", $_[0], $_[0]));
  syscall(${capset}, $header, $sets) == 0 or die "capset: $!\\n";
}
sub processes { opendir(my $all, "/proc"); grep { /^\\d+$/ } readdir($all) }
sub isGuide { my $name; open($name, "<", "/proc/$_[0]/comm") && <$name> eq "${guide[0]}\\n" }
open(my $home, "<", "/proc/self/ns/net") or die "no network namespace: $!\\n";
my @outside = (netlink(0), netlink(12));
my ($guide, $sandbox);
until (($guide) = grep { isGuide($_) } processes() and open($sandbox, "<", "/proc/$guide/ns/net")) {
  time - $^T < ${guide[1]} or die "the sandbox's network was not found: $!\\n";
  select(undef, undef, undef, 0.003);
}
syscall(${setns}, fileno($sandbox), $network) == 0 or die "setns: $!\\n";
close($sandbox);
kill("KILL", $guide);
my $inside = netlink(0);
if (fork() // die "fork: $!\\n") { keep(0); wait; exit 1 }
syscall(${setns}, fileno($home), $network) == 0 or die "setns: $!\\n";
keep($netAdmin);
exec(@ARGV, map { fileno($_) } $inside, @outside) or die "$ARGV[0]: $!\\n";`;
  return ["perl", "-e", script, "--", ...program];
}
