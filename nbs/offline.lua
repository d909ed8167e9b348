-- Quarto links jQuery and RequireJS from outside on any page with an HTML output. No output here uses them.
function Meta(meta)
  local includes = pandoc.List(meta["header-includes"] or {})
  meta["header-includes"] = includes:filter(function(blocks)
    return not pandoc.write(pandoc.Pandoc(blocks), "html"):find("require.min.js", 1, true)
  end)
  return meta
end
