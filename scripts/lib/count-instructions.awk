# Prints how many instructions a MIR file holds, bundle headers included; with `-v list=1`, their lines.
/^[^ \t#]/ { in_body = /^body:/; next }
in_body && NF && $1 !~ /^(bb\.[0-9]|successors:|liveins:|[;#}])/ { count++; if (list) print }
END { if (!list) print count + 0 }
