import socket
from unittest.mock import Mock

import pytest
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from fivelock_dashboard.launcher import forbid_address_lookups, main


def test_a_busy_port_is_explained(capsys):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert main(["--port", str(port), "--no-browser"]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_an_impossible_port_is_bad_input(capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["--port", "70000"])
    assert stopped.value.code == 2
    assert "from 1 to 65535" in capsys.readouterr().err


def test_an_unknown_origin_is_refused_without_looking_up_this_machine(monkeypatch):
    lookup = Mock(return_value=None)
    monkeypatch.setattr(net_util, "get_external_ip", lookup)
    monkeypatch.setattr(net_util, "get_internal_ip", lookup)
    is_url_from_allowed_origins("http://elsewhere.invalid")
    assert lookup.call_count == 2

    forbid_address_lookups()
    assert not is_url_from_allowed_origins("http://elsewhere.invalid")
    assert lookup.call_count == 2
